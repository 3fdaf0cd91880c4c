"""The service beside its peers, all on loopback: python -m benchmarks.run"""

import sys

from benchmarks import cycle, forecast_speed, ingest, interfaces

COMPARED_SITES = 10_000


def main(nhits_python, seconds, **options):
    if seconds:
        ingest.main(seconds)
    nhits = forecast_speed.main(COMPARED_SITES, nhits_python)
    cycles, timings = interfaces.main(**options)
    if COMPARED_SITES in cycles:
        whole = cycles[COMPARED_SITES].seconds
        if nhits:
            print(f"A whole cycle for {COMPARED_SITES:,} sites takes {whole / nhits:.2f}× the NHITS call alone")
        for name, taken in timings[COMPARED_SITES].items():
            if name.startswith("dustcast report"):
                print(f"The report takes {taken / whole:.2f}× that cycle")


if __name__ == "__main__":
    parser = cycle.parser_of(__doc__, [100, COMPARED_SITES])
    parser.add_argument("--nhits-python", default=sys.executable, help="an interpreter that has neuralforecast")
    parser.add_argument("--seconds", type=int, default=10, help="of each ingest load; 0 leaves ingest out")
    parser.add_argument("--skip", help="a regular expression for the interfaces that are not to be timed")
    main(**vars(parser.parse_args()))
