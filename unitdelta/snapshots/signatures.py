"""Say what a file is, when it is not what it was given for."""

import re

GZIP = "compressed with gzip"
XZ = "compressed with xz"
ZIP = "a zip archive or an Office document"
TAR = "a tar archive"
SQLITE = "an SQLite database"
DUCKDB = "a DuckDB database"

# Patterns for the first bytes of a file. The first that matches counts.
_SIGNATURES = {
    rb"PAR1": "a Parquet file",
    rb"\x89HDF": "an HDF5 file, as Keras writes",
    rb"\x89PNG|\xff\xd8\xff|GIF8": "an image",
    rb"%PDF": "a PDF document",
    rb"SQLite format 3\0": SQLITE,
    rb".{8}DUCK..\0\0": DUCKDB,
    rb"\xd0\xcf\x11\xe0": "a workbook in the old .xls format",
    rb"ORC[^\w ,;\t]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"ARROW1|FEA1": "a Feather file",
    rb"<stata_dta>": "a Stata file",
    rb"\$FL[23]": "an SPSS file",
    rb"\0{12}\xc2\xea|HEADER RECORD\*": "a SAS file",
    rb"RD[AX][23]\n|X\n\0\0": "an R data file",
    rb"\x93NUMPY": "a NumPy array",
    rb".{257}ustar": TAR,
    rb"\x1f\x8b": GZIP,
    rb"\xfd7zXZ": XZ,
    rb"PK\x03\x04.{0,200}data\.pkl": "a PyTorch file",
    rb"PK\x03\x04": ZIP,
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"binf|.{100,200}\0\0\0gb(tree|linear)": "an XGBoost model in the old binary format",
    rb"[\[\s\"]*(\\?n? *\{ *\\?\"nodeid|booster\[0\]|0:\[|0:leaf)": "a dump of XGBoost's trees",
    rb"\{\s*\"name\":\s*\"tree\"": "a dump of LightGBM's trees",
    rb".{0,300}<PMML": "a PMML model",
    rb"\s*<(\?xml|!DOCTYPE|html)": "an XML or HTML document",
    rb"\s*(\[\s*)?\{\s*\"": "JSON",
}


def what_it_is(start: bytes) -> str | None:
    """Describe a file from its first kilobyte, as in "a PDF document". Give None if unknown."""
    for signature, description in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return description
    return None
