import signal

# A shell starts background jobs with Ctrl-C ignored, which tests and their commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
