"""Every command and its Python call, on a small and a large simulated log: python -m benchmarks.speed.commands

A command is timed from start to exit. A call is timed in a process that has imported its function already.
"""

import tempfile
from pathlib import Path

from benchmarks.timing import cost

SIZES = {"small": (30, 28), "large": (1000, 42)}
#: Each command, and the function and arguments of the same work in Python. Later ones read what earlier ones wrote.
WORK = {
    "simulate --users {users} --days {days} --out log.csv": ("simulate", "{users}, {days}"),
    "inspect log.csv": ("inspect", "'log.csv'"),
    "convert log.csv --out plain.parquet": ("convert", "'log.csv'"),
    "apps train log.csv --out apps": ("apps.train", "'log.csv'"),
    "apps predict log.csv --model apps --out next.csv": ("apps.predict", "'log.csv', model='apps'"),
    "apps predict log.csv --out next.csv": ("apps.predict", "'log.csv'"),
    "apps export apps --out apps.bin": ("apps.export", "'apps', out='apps.bin'"),
    "apps evaluate log.csv": ("apps.evaluate", "'log.csv'"),
    "retention train log.csv --as-of 2025-01-26 --out days": ("retention.train", "'log.csv', as_of='2025-01-26'"),
    "retention predict log.csv --as-of 2025-01-26 --model days --out days.csv": (
        "retention.predict",
        "'log.csv', as_of='2025-01-26', model='days'",
    ),
    "retention evaluate log.csv": ("retention.evaluate", "'log.csv'"),
    "retention check days.csv log.csv": ("retention.check", "'days.csv', 'log.csv'"),
    "retention campaign log.csv --ledger ledger.csv --top 10 --out send.csv": (
        "retention.campaign",
        "'log.csv', ledger='other.csv', top=10",
    ),
    "retention outlook log.csv": ("retention.outlook", "'log.csv'"),
    "report log.csv --out report.html": ("report", "'log.csv', out='page.html'"),
}
CALL = "import habitcast, time; f = habitcast.{}; t = time.perf_counter(); f({}); print(time.perf_counter() - t)"


def main() -> None:
    print("| Command | " + " | ".join(f"{size}: command | call | memory" for size in SIZES) + " |")
    print("|---" * (1 + 3 * len(SIZES)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for command, (function, arguments) in WORK.items():
            cells = []
            for size, (users, days) in SIZES.items():
                folder = Path(scratch, size)
                folder.mkdir(exist_ok=True)
                run = cost(["-m", "habitcast", *command.format(users=users, days=days).split()], folder)
                call = cost(["-c", CALL.format(function, arguments.format(users=users, days=days))], folder)
                cells += [f"{run.wall:.1f} s", f"{float(call.output):.2f} s", f"{run.memory:.2f} GiB"]
            title = function.replace(".", " ") + " --model" * ("--model" in command)
            print(f"| `{title}` | {' | '.join(cells)} |", flush=True)
        for command in ("--help", "demo"):
            run = cost(["-m", "habitcast", command], Path(scratch))
            print(f"`habitcast {command}`: {run.wall:.2f} s, {run.memory:.2f} GiB")


if __name__ == "__main__":
    main()
