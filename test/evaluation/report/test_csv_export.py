from stereosal_ros.evaluation.report.csv_export import escape_formula


def test_text_that_starts_like_a_formula_gets_an_apostrophe():
    assert [escape_formula(text) for text in ("=1+1", "\t@x", "a-b")] == ["'=1+1", "'\t@x", "a-b"]
