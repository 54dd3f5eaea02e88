"""One module per benchmark suite.

An accuracy suite defines `measure_accuracy(options: BenchmarkOptions) -> list[Table]`, and has one line in
`_ACCURACY_SUITES` of `cli/commands/bench.py`.
"""
