"""zstd, which is in the standard library from Python 3.14."""

import sys

if sys.version_info >= (3, 14):
    from compression.zstd import DecompressionParameter, ZstdError, ZstdFile, compress, decompress
else:
    from backports.zstd import DecompressionParameter, ZstdError, ZstdFile, compress, decompress

__all__ = ["DecompressionParameter", "ZstdError", "ZstdFile", "compress", "decompress"]
