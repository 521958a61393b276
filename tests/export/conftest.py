from tests.export.data_sets import clear_file, drive, exports  # noqa: F401
