"""Fuzzing of our parsers, by libFuzzer under ASan and UBSan."""
