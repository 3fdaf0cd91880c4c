"""The service beside its peers, all on loopback: python -m benchmarks.run"""

from benchmarks import cycle, forecast_speed, ingest, interfaces
from benchmarks.nhits import SITES


def main(seconds, **options):
    if seconds:
        ingest.main(seconds)
    forecast_speed.main(SITES, options["nhits_python"])
    cycles, timings = interfaces.main(**options)
    for name, taken in timings.get(SITES, {}).items():
        if name.startswith("dustcast report"):
            print(f"The report for {SITES:,} sites takes {taken / cycles[SITES].seconds:.2f}× their cycle")


if __name__ == "__main__":
    parser = cycle.parser_of(__doc__, [100, SITES])
    parser.add_argument("--seconds", type=int, default=10, help="of each ingest load; 0 leaves ingest out")
    parser.add_argument("--skip", help="a regular expression for the interfaces that are not to be timed")
    main(**vars(parser.parse_args()))
