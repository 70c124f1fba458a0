"""Names the binary formats that are not read, which would otherwise be taken for text in a wrong encoding."""

from runner.errors import RunnerError

_BY_FIRST_BYTES = {
    b"\0" * 12 + b"\xc2\xea\x81\x63": "a SAS catalog of formats",
    b"**COMPRESSED**": "a SAS file from PROC CPORT",
    b"\xc1\xe2\xc3\xc9\xc9@\xe2\xd7\xe2\xe2": "a portable SPSS file",
    b"\x28\xb5\x2f\xfd": "a file compressed with Zstandard",
    b"\x04\x22\x4d\x18": "a file compressed with LZ4",
    b"7z\xbc\xaf\x27\x1c": "a 7-Zip archive",
    b"Rar!\x1a\x07": "a RAR archive",
    b"%PDF-": "a PDF document",
    b"MATLAB 5.0 MAT-file": "a MATLAB file",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"Obj\x01": "an Avro file",
}
_BY_SUFFIX = {
    ".tar": "a tar archive",
    ".tgz": "a tar archive",
    ".dbf": "a dBase file",
    ".fst": "an R file",
    ".orc": "an ORC file",
    ".rds": "an R file",
    ".rda": "an R file",
    ".rdata": "an R file",
    ".pkl": "a Python pickle",
    ".pickle": "a Python pickle",
    ".ods": "an OpenDocument spreadsheet",
    ".xlsb": "a binary Excel workbook",
    ".mdb": "an Access database",
    ".accdb": "an Access database",
}
_MISNAMED = {
    b"<stata_dta>": "a Stata file, so end its name in .dta",
    b"\0" * 12 + b"\xc2\xea\x81\x60": "a SAS file, so end its name in .sas7bdat",
    b"HEADER RECORD*******LIB": "a SAS transport file, so end its name in .xpt",
    b"$FL2@(#)": "an SPSS file, so end its name in .sav",
    b"$FL3@(#)": "an SPSS file, so end its name in .zsav",
    b"ARROW1\0\0": "an Arrow (Feather) file, so end its name in .arrow",
    b"FEA1\0": "a Feather file, so end its name in .feather",
    b"\xff\xff\xff\xff": "an Arrow stream, so end its name in .arrows",
    b"SQLite format 3\0": "an SQLite database, so name its table, as in loans.sqlite:loans",
    b"\xfd7zXZ\0": "compressed, so add .xz to its name",
    b"BZh91AY&SY": "compressed, so add .bz2 to its name",
    b"PAR1\x15": "Parquet, so end its name in .parquet",
    b"PK\x03\x04": "a workbook or an archive, so end its name in .xlsx or .zip",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook, so end its name in .xls or save it again",
    b"\x1f\x8b": "compressed, so add .gz to its name",
}
_BYTES_TO_TELL_TEXT = 1000
_NEVER_IN_TEXT = b"\0" * 8
"""Even UTF-32 has fewer zeros in a row."""
_FORMATS_TO_SAVE_AS = (
    "Save it as CSV, TSV, Parquet, Arrow, xlsx, JSON, a file of SAS, Stata or SPSS, or a DuckDB table."
)


def refuse_foreign_format(content: bytes, suffix: str, label: str) -> None:
    """Refuse a file that is about to be read as text, if it is in a binary format."""
    if name := _foreign_format(content, suffix):
        raise RunnerError(f"{label}: this is {name}, and that format is not read. {_FORMATS_TO_SAVE_AS}")
    for first_bytes, advice in _MISNAMED.items():
        if content.startswith(first_bytes):
            raise RunnerError(f"{label}: the file is not text. It is {advice}.")
    if _NEVER_IN_TEXT in content[:_BYTES_TO_TELL_TEXT]:
        raise RunnerError(
            f"{label}: the file is not text, and its name gives no format that is read. {_FORMATS_TO_SAVE_AS}"
        )


def _foreign_format(content: bytes, suffix: str) -> str | None:
    for first_bytes, name in _BY_FIRST_BYTES.items():
        if content.startswith(first_bytes):
            return name
    is_binary = b"\0" in content[:_BYTES_TO_TELL_TEXT]
    return _BY_SUFFIX.get(suffix) if is_binary else None
