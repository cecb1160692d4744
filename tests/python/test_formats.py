"""Each format's reader, against the tool whose format it is or against its definition."""

import itertools
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pyagrum
import pytest

import hypermrf

# toulbar2 keeps global state, so each file gets a process of its own.
EVERY_SOLUTION = """
import json, sys, pytoulbar2
problem = pytoulbar2.CFN()
problem.Read(sys.argv[1])
problem.Solve(allSolutions=10**6)
print("\\n" + json.dumps(problem.GetSolutions()))
"""


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return hypermrf.read(tmp_path / name, **options)

    return read


def labellings(counts):
    return itertools.product(*map(range, counts))


def assert_as_in_toulbar2(path, counts, sign=1):
    """The same labellings are feasible, at the same costs."""
    printed = subprocess.check_output([sys.executable, "-c", EVERY_SOLUTION, path], text=True)
    # It appends variables of its own for some global functions.
    theirs = {
        tuple(x[: len(counts)]): sign * cost for cost, x in json.loads(printed.splitlines()[-1])
    }
    model = hypermrf.read(path)
    ours = {x: model.energy(x) for x in labellings(counts) if model.energy(x) < math.inf}
    assert ours
    assert ours == pytest.approx(theirs, abs=1e-9)


@pytest.fixture
def network():
    pyagrum.initRandom(1)
    return pyagrum.fastBN("A{x|y}->D[2]<-B[3];C[4]->D;D->E[1,3]")


def test_bif_has_the_probabilities_and_names_that_pyagrum_saved(tmp_path, network):
    pyagrum.saveBN(network, str(tmp_path / "n.bif"))
    model = pickle.loads(pickle.dumps(hypermrf.read(tmp_path / "n.bif")))
    assert sorted(model.names) == list("ABCDE")
    assert model.label_names == [list(network.variable(name).labels()) for name in model.names]
    state = network.completeInstantiation()
    for labels in labellings(map(len, model.label_names)):
        state.fromdict(dict(zip(model.names, labels, strict=True)))
        assert math.exp(-model.energy(labels)) == pytest.approx(network.jointProbability(state))


def test_evidence_by_name_gives_pyagrums_explanation(tmp_path, network):
    pyagrum.saveBN(network, str(tmp_path / "n.bif"))
    inference = pyagrum.LazyPropagation(network)
    inference.setEvidence({"A": "y", "E": "1"})
    # E's states are named 1, 2 and 3, so a number is a name there. A's are not.
    for evidence in [{"A": "y", "E": "1"}, {"A": 1, "E": 1}]:
        model = hypermrf.read(tmp_path / "n.bif", evidence=evidence)
        labels = dict(zip(model.names, model.solve().labels, strict=True))
        assert labels == inference.mpe().todict()
    for evidence, cause in [
        ({"a": "y"}, 'no variable "a", only A, D, B, C, E'),
        ({"A": "z"}, 'A has no label "z", only x, y'),
        ({"A": True}, 'no label "True"'),
        ({"E": 0}, 'E has no label "0", only 1, 2, 3'),
        ({"A": "x", 0: "y"}, "two labels"),
    ]:
        with pytest.raises(ValueError, match=cause):
            hypermrf.read(tmp_path / "n.bif", evidence=evidence)


def test_a_file_without_names_takes_evidence_by_number(read):
    model = read("m.uai", "MARKOV 2 2 3 0", evidence={1: 2})
    assert (model.names, model.label_names, model.solve().labels[1]) == (None, None, 2)


def test_uai_from_pyagrum_is_refused_by_name(tmp_path, network):
    pyagrum.saveBN(network, str(tmp_path / "bayes.uai"))
    pyagrum.saveMRF(pyagrum.fastMRF("A[2]--B[3];B--C[2]--D[4]"), str(tmp_path / "markov.uai"))
    for name in ["bayes.uai", "markov.uai"]:
        with pytest.raises(ValueError, match="pyAgrum"):
            hypermrf.read(tmp_path / name)


@pytest.mark.parametrize("decimals", [2, 17])
@pytest.mark.parametrize("counts", [(2, 2), (3, 2), (2, 4, 3), (3, 3, 3, 3)])
def test_uai_in_pgmpys_order_is_refused_by_name(read, counts, decimals):
    table = np.random.default_rng(0).dirichlet(np.ones(counts[-1]), counts[:-1]).round(decimals)

    def text(kind, table):
        size = len(counts)
        words = [kind, size, *counts, 1, size, *range(size), table.size, *table.flat]
        return " ".join(map(str, words))

    with pytest.raises(ValueError, match="pgmpy"):
        read("m.uai", text("BAYES", table.T))
    read("m.uai", text("MARKOV", table.T))
    for valid in [table, table * 0.7]:
        labels = np.unravel_index(valid.argmax(), counts)
        assert tuple(read("m.uai", text("BAYES", valid)).solve().labels) == labels


def test_pgmpys_layout_tells_where_both_orders_sum_to_one(read):
    text = "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n1 0 0\n9\n0 1 0 0 0 1 1 0 0"
    with pytest.raises(ValueError, match="pgmpy"):
        read("m.uai", text)
    assert read("m.uai", text + "\n").solve().labels.tolist() == [0, 1]


@pytest.mark.parametrize(("bound", "sign"), [("<4.30", 1), (">-2.10", -1), ("<-1.5", 1)])
def test_cfn_tables_as_in_toulbar2(tmp_path, bound, sign):
    rng = np.random.default_rng(0)

    def costs(count):
        return (rng.integers(-200, 300, count) / 100).tolist()

    functions = {
        "user": {"scope": ["c", "b"], "costs": "dense"},
        "other": {"scope": [3, 2], "costs": "sparse"},
        "dense": {"scope": ["a", "b"], "costs": costs(6)},
        "sparse": {"scope": ["b", "a"], "defaultcost": 0.25, "costs": [0, "y", -1.5, 1, 2, "inf"]},
        "all": {"scope": ["d", "a", "c", "b"], "costs": costs(36)},
        "one": {"scope": ["c"], "costs": [0.119, -0.119, 1]},
        "none": {"scope": [], "costs": costs(1)},
    }
    variables = {"a": ["x", "y", "z"], "b": 2, "c": 3, "d": ["u", "v"]}
    whole = {"problem": {"name": "p", "mustbe": bound}, "variables": variables}
    (tmp_path / "m.cfn").write_text(json.dumps(whole | {"functions": functions}))
    assert_as_in_toulbar2(tmp_path / "m.cfn", [3, 2, 3, 2], sign)
    model = hypermrf.read(tmp_path / "m.cfn")
    assert (model.names, model.label_names[:2]) == (list("abcd"), [list("xyz"), list("01")])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("alldiff", {}),
        ("alldiff", {"exceptedvalues": [0]}),
        ("salldiff", {"metric": "var", "cost": 7}),
        ("salldiff", {"metric": "var", "cost": 99}),
        ("salldiff", {"metric": "dec", "cost": 7}),
        ("salldiffdp", {"metric": "var", "cost": 7}),
        ("walldiff", {"metric": "quad", "cost": 7}),
        ("sgcc", {"metric": "var", "cost": 99, "bounds": [[0, 1, 1], [1, 2, 3]]}),
        ("sgcc", {"metric": "wdec", "cost": 7, "bounds": [[0, 1, 1, 2, 3], [1, 2, 3, 5, 11]]}),
        ("wgcc", {"metric": "hard", "cost": 7, "bounds": [[0, 1, 1], [1, 2, 3]]}),
        ("samong", {"metric": "var", "cost": 7, "min": 1, "max": 2, "values": [3]}),
        ("wamong", {"metric": "lin", "cost": 7, "values": [1], "min": 2, "max": 2}),
    ],
)
def test_global_functions_as_in_toulbar2(tmp_path, read, name, parameters):
    words = []
    for value in parameters.values():
        words += [len(value), *np.ravel(value)] if isinstance(value, list) else [value]
    function = " ".join(map(str, ["4 0 1 2 3 -1", name, *words]))
    wcsp = read("m.wcsp", f"w 4 4 2 99\n4 4 4 4\n{function}\n1 0 0 1\n2 3\n")
    functions = {
        "global": {"scope": [0, 1, 2, 3], "type": name, "params": parameters},
        "one": {"scope": [0], "costs": [0, 0, 3, 0]},
    }
    whole = {"problem": {"name": "p", "mustbe": "<99"}, "variables": [4] * 4}
    cfn = read("m.cfn", json.dumps(whole | {"functions": functions}))
    assert all(wcsp.energy(x) == cfn.energy(x) for x in labellings([4] * 4))
    assert_as_in_toulbar2(tmp_path / "m.wcsp", [4] * 4)


@pytest.mark.parametrize("arity", [2, 3, 4])
def test_the_default_of_a_reused_table_as_in_toulbar2(tmp_path, arity):
    first, second = (" ".join(map(str, range(start, start + arity))) for start in (0, 1))
    (tmp_path / "m.wcsp").write_text(
        f"w 5 2 2 99\n2 2 2 2 2\n-{arity} {first} 5 1\n{'0 ' * arity}1\n{arity} {second} 8 -1\n"
    )
    assert_as_in_toulbar2(tmp_path / "m.wcsp", [2] * 5)


@pytest.mark.parametrize("form", ["cnf", "wcnf", "wcnf with top", "wcnf without header"])
def test_clauses_cost_their_weights_where_they_are_false(read, form):
    rng = np.random.default_rng(0)
    clauses = [rng.integers(1, 8, size) * rng.choice([-1, 1], size) for size in [*range(8)] * 5]
    weights = np.ones(40, int) if form == "cnf" else rng.integers(0, 50, 40)
    is_hard = (np.arange(40) % 8 > 3) & ("with" in form)
    header, hard = {
        "cnf": ("p cnf 7 40", None),
        "wcnf": ("p wcnf 7 40", None),
        "wcnf with top": (f"p wcnf 7 40 {2**64 - 1}", 2**64 - 1),
        "wcnf without header": ("c none", "h"),
    }[form]
    lines = ["c a comment", header]
    for clause, weight, forbids in zip(clauses, weights, is_hard, strict=True):
        start = [] if form == "cnf" else [hard if forbids else weight]
        lines.append(" ".join(map(str, [*start, *clause, 0])))
    model = read(f"m.{form.split()[0]}", "\n".join(lines))
    costs, energies = np.where(is_hard, np.inf, weights), []
    for x in map(np.array, labellings([2] * 7)):
        energies.append(
            costs[[(x[abs(clause) - 1] != (clause > 0)).all() for clause in clauses]].sum()
        )
        assert model.energy(x) == energies[-1]
    assert model.solve().energy == min(energies)


@pytest.mark.parametrize("seed", range(60))
def test_integer_files_are_solved_exactly_or_refused(read, seed):
    rng = np.random.default_rng(seed)
    scopes = [(), (0,), (3,), *itertools.combinations(range(4), 2)]
    offset, step = [(0, 1), (2**48, 1), (10**17, 1), (0, 2**47), (0, 2**58 + 1)][seed % 5]
    tables = [
        {
            x: offset + step * int(rng.integers(3)) + int(rng.integers(3))
            for x in labellings([2] * len(scope))
        }
        for scope in scopes
    ]
    totals = {
        x: sum(
            table[tuple(x[at] for at in scope)] for scope, table in zip(scopes, tables, strict=True)
        )
        for x in labellings([2] * 4)
    }
    least = min(totals.values())
    bound = [least, least + 1, 10**30][seed % 3]
    lines = [f"w 4 2 {len(scopes)} {bound} 2 2 2 2"]
    for scope, table in zip(scopes, tables, strict=True):
        tuples = [word for x, cost in table.items() for word in (*x, cost)]
        lines.append(" ".join(map(str, [len(scope), *scope, 0, len(table), *tuples])))
    try:
        result = read("m.wcsp", "\n".join(lines)).solve()
    except ValueError as error:
        assert "exact" in str(error)  # noqa: PT017
        assert step > 2**53 or 2**53 < bound < 10**30
        return
    assert result.status == ("infeasible" if bound == least else "optimal")
    assert bound == least or totals[tuple(result.labels)] == least


def test_a_decimal_bound_is_exact(read):
    # In floating point, 0.1 + 0.7 is below 0.8 and 0.1 + 0.2 is above 0.3.
    text = "{{p <%s} [2 2] [{[0] [0 0.1]} {[1] [0 %s]}]}"
    assert read("m.cfn", text % ("0.8", "0.7")).energy([1, 1]) == math.inf
    assert read("m.cfn", text % ("0.30000000000001", "0.2")).energy([1, 1]) == pytest.approx(0.3)
