//! How much more memory Linux lets this process use.
//!
//! It grants address space that it cannot back, and kills the process that then touches it. So an
//! allocation that succeeds proves nothing, least of all in a container.

use std::fs::read_to_string;
use std::path::Path;

/// The files of a control group's memory controller.
struct Controller {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The entries of `memory.stat` for cached files, which count as usage but give way.
    cache: [&'static str; 2],
}

const VERSION_1: Controller = Controller {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache: ["total_active_file", "total_inactive_file"],
};
const VERSION_2: Controller = Controller {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    cache: ["active_file", "inactive_file"],
};

/// The least of what the machine has free and what each control group above this process has left,
/// in bytes, as the files under `root` state it. Infinite where there are none.
pub fn headroom(root: &Path) -> f64 {
    let text = |path: &Path| read_to_string(path).unwrap_or_default();
    let machine = text(&root.join("proc/meminfo"));
    let free = entry(&machine, "MemAvailable:")
        .map(|kilobytes| 1024.0 * (kilobytes + entry(&machine, "SwapFree:").unwrap_or(0.0)));
    let mut least = free.unwrap_or(f64::INFINITY);
    for line in text(&root.join("proc/self/cgroup")).lines() {
        let (controller, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (VERSION_2, group),
            [_, names, group] if names.split(',').any(|name| name == "memory") => {
                (VERSION_1, group)
            }
            _ => continue,
        };
        // A container may be told its group's full name and yet have that group mounted at the top.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let file = |name| text(&root.join(controller.mount).join(group).join(name));
            let Ok(limit) = file(controller.limit).trim().parse::<f64>() else { continue };
            let (usage, statistics) =
                (file(controller.usage).trim().parse().unwrap_or(0.0), file("memory.stat"));
            let cache: f64 =
                controller.cache.iter().filter_map(|name| entry(&statistics, name)).sum();
            least = least.min(limit - usage + cache);
        }
    }
    least
}

/// The number after `name` at the start of a line.
fn entry(text: &str, name: &str) -> Option<f64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headroom_under(files: &[(&str, &str)]) -> f64 {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        headroom(root.path())
    }

    const MACHINE: (&str, &str) =
        ("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   8 kB\nSwapFree: 2 kB\n");

    #[test]
    fn without_a_limit_it_is_what_the_machine_has() {
        assert_eq!(headroom_under(&[]), f64::INFINITY);
        let unlimited =
            [MACHINE, ("proc/self/cgroup", "0::/\n"), ("sys/fs/cgroup/memory.max", "max\n")];
        assert_eq!(headroom_under(&unlimited), 10_240.0);
    }

    #[test]
    fn the_tightest_group_above_counts_and_its_cache_gives_way() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "0::/pod/job\n"),
            ("sys/fs/cgroup/pod/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/pod/job/memory.current", "1000\n"),
            ("sys/fs/cgroup/pod/memory.max", "6000\n"),
            ("sys/fs/cgroup/pod/memory.current", "5000\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!(headroom_under(&files), 1300.0);
    }

    #[test]
    fn a_version_1_group_may_be_mounted_at_the_top() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1096\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 50\n"),
        ];
        assert_eq!(headroom_under(&files), 3050.0);
    }
}
