"""Turns the benchmarks' raw results into tables.

Usage: figures.py applications FOLDER     the table of contrib/app-benchmark
       figures.py publish FOLDER PAGE...  rewrites the marked tables of those pages
       figures.py chart FOLDER FILE       rewrites the README's chart
       figures.py channel FILE            the table of contrib/channel-benchmark
       figures.py launch FILE             the tables of contrib/launch-benchmark
       figures.py routes FILE             the tables of contrib/route-benchmark
       figures.py quickstart FOLDER       the comparison of contrib/quickstart
"""

import csv
import math
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import chart

Table = list[list[str]]
Figures = list[float]

# Where each application prints its result.
RESULT = re.compile(r"^RESULT \d+ (\S+)$|Final checksums +(\S+)|total energy += +(\S+) Ry", re.M)
BOUND = re.compile(r"could save at most [^%]*\((\d+)%\)")
PREDICTION = re.compile(r"profile predicts [^%]* or (\d+)%")
# Wildcard receives let SuperLU_DIST add in another order in each run.
TOLERANCE = 1e-10
MEBIBYTE = 1 << 20


def spread(values: Figures, digits: int = 2) -> str:
    """The median, and the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    between = " to " if low < 0 else "-"
    return f"{middle:z.{digits}f} ({low:z.{digits}f}{between}{high:z.{digits}f})"


def ratios(ours: Figures, theirs: Figures) -> Figures:
    return [a / b for a, b in zip(ours, theirs)]


def size_name(size: int) -> str:
    return f"{size // MEBIBYTE} MiB" if size >= MEBIBYTE else f"{size // 1024} KiB"


def markdown(table: Table) -> str:
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in rows)


@dataclass(frozen=True)
class Run:
    application: str
    setup: str
    seconds: float
    host_bytes: int
    dpu_bytes: int
    result: Figures
    bound: float
    prediction: float


def read_runs(folder: Path) -> list[Run]:
    runs = []
    with open(folder / "runs.csv", newline="") as lines:
        for application, setup, turn, micros, hosts, dpus in csv.reader(lines):
            log = folder / f"{application}.{setup}.{turn}.log"
            text = log.read_text()
            result = [float("".join(groups)) for groups in RESULT.findall(text)]
            if not result:
                sys.exit(f"figures: {log} holds no result")
            bound, prediction = (
                float(found[1]) if (found := pattern.search(text)) else 0
                for pattern in (BOUND, PREDICTION)
            )
            seconds = int(micros) / 1e6
            runs.append(
                Run(application, setup, seconds, int(hosts), int(dpus), result, bound, prediction)
            )
    return runs


def require_one_result(runs: list[Run]) -> None:
    first = runs[0]
    for run in runs:
        if len(run.result) != len(first.result) or not all(
            math.isclose(a, b, rel_tol=TOLERANCE) for a, b in zip(run.result, first.result)
        ):
            sys.exit(
                f"figures: {run.application} gives {run.result} with {run.setup}, "
                f"and {first.result} with {first.setup}"
            )


def by_application(folder: Path) -> dict[str, dict[str, list[Run]]]:
    """Then by set-up, in the order of the rounds."""
    runs = read_runs(folder)
    found: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        found[run.application][run.setup].append(run)
    for name in found:
        require_one_result([run for run in runs if run.application == name])
    return found


def shares(runs: dict[str, list[Run]], setup: str, baseline: str = "host") -> Figures:
    ours, theirs = ([run.seconds for run in runs[name]] for name in (setup, baseline))
    return ratios(ours, theirs)


def application_tables(folder: Path) -> dict[str, Table]:
    setups = ["floor", "forced eager", "offload", "offload / forced eager"]
    times = [["application", "host MPI (s)", *setups, "bytes by DPU"]]
    advice = [["application", "run with `advise`", "at most (%)", "predicted (%)", "gained (%)"]]
    for name, runs in by_application(folder).items():
        by_dpus = sum(run.dpu_bytes for run in runs["offload"])
        by_hosts = sum(run.host_bytes for run in runs["offload"])
        share = f"{by_dpus / (by_dpus + by_hosts):.0%}" if by_dpus + by_hosts else "not counted"
        columns = [
            [run.seconds for run in runs["host"]],
            *(shares(runs, setup) for setup in ("floor", "eager", "offload")),
            shares(runs, "offload", "eager"),
        ]
        times.append([name, *map(spread, columns), share])
        percents = [
            [run.bound for run in runs["advise"]],
            [run.prediction for run in runs["advise"]],
            [100 * (1 - ratio) for ratio in shares(runs, "foreseen")],
        ]
        advice.append([name, spread(shares(runs, "advise")), *(spread(one, 0) for one in percents)])
    return {"applications": times, "advice": advice}


class Results:
    """Rows of dpu-offload-bench --csv, each after a label. Equal rows come from repeated runs."""

    OVERLAP = ("alone", "compute", "both", "overlap", "post", "cpu")

    def __init__(self, files: Iterable[Path]) -> None:
        self.rows: dict[str, list[list[str]]] = defaultdict(list)
        for file in files:
            for label, *cells in csv.reader(file.read_text().splitlines()):
                self.rows[label].append(cells)

    def cases(self, label: str) -> list[tuple[str, int]]:
        return list(dict.fromkeys((row[0], int(row[1])) for row in self.rows[label]))

    def overlap(self, label: str, case: tuple[str, int], mode: str, figure: str) -> Figures:
        key = [case[0], str(case[1]), mode]
        column = len(key) + self.OVERLAP.index(figure)
        return [float(row[column]) for row in self.rows[label] if row[:3] == key]

    def gain(self, label: str, case: tuple[str, int], figure: str) -> Figures:
        """The offloaded time over the host MPI's, run by run."""
        host = self.overlap(label, case, "host", figure)
        return ratios(self.overlap(label, case, "offload", figure), host)

    def column(self, label: str, index: int, first: str | None = None) -> Figures:
        return [float(row[index]) for row in self.rows[label] if first in (None, row[0])]


def by_case(
    results: Results, label: str, head: list[str], cells: Callable[[tuple[str, int]], list[str]]
) -> Table:
    rows = [[case[0], size_name(case[1]), *cells(case)] for case in results.cases(label)]
    return [["operation", "size", *head], *rows]


def baselines_table(results: Results) -> Table:
    setups = [("sizes", "host"), ("eager", "host"), ("thread", "host"), ("sizes", "offload")]

    def cells(case: tuple[str, int]) -> list[str]:
        return [
            spread([us / 1000 for us in results.overlap(label, case, mode, "both")])
            for label, mode in setups
        ]

    head = ["Open MPI (ms)", "forced eager", "MPICH, progress thread", "offload"]
    return by_case(results, "sizes", head, cells)


def operations_table(results: Results) -> Table:
    def cells(case: tuple[str, int]) -> list[str]:
        return [
            spread(results.gain("two", case, "alone")),
            spread(results.gain("two", case, "both")),
            spread(results.overlap("two", case, "offload", "overlap"), 0),
            spread(results.overlap("two", case, "offload", "post"), 0),
        ]

    return by_case(results, "two", ["alone", "with compute", "overlap (%)", "post (us)"], cells)


def modes_table(results: Results) -> Table:
    labels = ("mode-require", "mode-prefer")

    def cells(case: tuple[str, int]) -> list[str]:
        require, prefer = (results.overlap(label, case, "offload", "both") for label in labels)
        hidden = (results.overlap(label, case, "offload", "overlap") for label in labels)
        return [*(spread(values, 0) for values in hidden), spread(ratios(prefer, require))]

    head = ["overlap (%), `require`", "`prefer`", "with compute, `prefer` / `require`"]
    return by_case(results, labels[0], head, cells)


@dataclass(frozen=True)
class Race:
    name: str
    best_setup: str
    host: Figures
    offload: Figures


def full_node_races(results: Results) -> list[Race]:
    """A row is host or offload, the host's set-up, three cells that name the case, and its time."""
    programs = {
        "full-allgatherv": ("Allgatherv, uneven loads", 1),
        "full-bcast": ("Bcast, uneven loads", 1),
        "full-fft": ("3-D FFT", 1),
        "full-blocks": ("all-to-all of 4 KiB blocks", 1000),
    }
    races = []
    for label, (name, per_millisecond) in programs.items():
        times: dict[str, Figures] = defaultdict(list)
        for row in results.rows[label]:
            times[row[1] if row[0] == "host" else ""].append(float(row[5]) / per_millisecond)
        if offload := times.pop("", None):
            best = min(times, key=lambda setup: statistics.median(times[setup]))
            races.append(Race(name, best, times[best], offload))
    return races


def full_table(results: Results) -> Table:
    rows = [
        [race.name, race.best_setup, spread(race.host, 1), spread(ratios(race.offload, race.host))]
        for race in full_node_races(results)
    ]
    return [["8 ranks on a node", "best host set-up", "its time (ms)", "offload"], *rows]


def ucc_table(results: Results) -> Table:
    # The benchmark cannot see the UCC front end, and takes those calls for the host MPI's.
    routes = [("interposer", "offload"), ("ucc", "host")]

    def cells(case: tuple[str, int]) -> list[str]:
        return [spread(results.overlap(label, case, mode, "overlap"), 1) for label, mode in routes]

    return by_case(results, "ucc", ["MPI interposer (%)", "UCC front end (%)"], cells)


def links_table(results: Results, when: str) -> Table:
    def cells(case: tuple[str, int]) -> list[str]:
        return [
            spread(results.gain(f"{when}-{link}", case, figure))
            for link in ("shaped", "unshaped")
            for figure in ("alone", "both")
        ]

    head = ["1 Gbit/s, alone", "with compute", "unshaped, alone", "with compute"]
    return by_case(results, f"{when}-unshaped", head, cells)


def fft_table(results: Results) -> Table:
    names = {
        "fft-host": "Open MPI",
        "fft-poll": "Open MPI, with `MPI_Testall` after each plane",
        "fft-eager": "Open MPI, forced eager",
        "fft-thread": "MPICH, progress thread on the second core",
        "fft-offload": "offload",
        "fft-always": "offload, `when=always`",
    }
    rows = [
        [name, spread(results.column(label, 3), 0)]
        for label, name in names.items()
        if results.rows[label]
    ]
    return [["3-D FFT", "time (ms)"], *rows]


def is_large_post(call: str) -> bool:
    return call.startswith(("post of", "start of"))


def costs_table(results: Results) -> Table:
    table = [["call", "Open MPI", "MPICH"]]
    labels = ("calls-openmpi", "calls-mpich")
    for call in dict.fromkeys(row[0] for label in labels for row in results.rows[label]):
        added = [results.column(label, 3, call) for label in labels]
        if not is_large_post(call):
            table.append([call, *(spread(values) if values else "" for values in added)])
    return table


def posts_table(results: Results) -> Table:
    """Whole times: the two routes do different work, so their difference is no cost of ours."""
    table = [["128 KiB", "Open MPI", "offloaded", "MPICH", "offloaded"]]
    labels = ("calls-openmpi", "calls-mpich")
    for call in filter(is_large_post, dict.fromkeys(row[0] for row in results.rows[labels[0]])):
        times = (results.column(label, index, call) for label in labels for index in (1, 2))
        table.append([call, *(spread(values, 0) for values in times)])
    return table


def jobs_table(results: Results) -> Table:
    """The first set-up in milliseconds, and the others as shares of it."""
    labels = ("job-true", "job-mpi", "job-full")
    table = [["set-up", "`srun true`", "an MPI job that does nothing", "with 8 ranks on a node"]]
    names = list(dict.fromkeys(row[0] for row in results.rows["job-mpi"]))
    for name in names:
        pairs = [[results.column(label, 1, one) for one in (name, names[0])] for label in labels]
        if name == names[0]:
            table.append([f"{name} (ms)", *(spread(ours, 0) for ours, _ in pairs)])
        else:
            table.append([name, *(spread(ratios(*pair)) for pair in pairs)])
    return table


def draw_chart(folder: Path, file: Path) -> None:
    """Without all of its results it stays as it is."""
    races = full_node_races(Results(folder.glob("*.csv")))
    if not races or not (folder / "applications" / "runs.csv").exists():
        return
    applications = by_application(folder / "applications").items()
    groups = {
        "8 ranks on a node, against the best host set-up": {
            race.name: ratios(race.offload, race.host) for race in races
        },
        "Applications, against default Open MPI": {
            name: shares(runs, "offload") for name, runs in applications
        },
        "The same, against Open MPI forced eager": {
            name: shares(runs, "offload", "eager") for name, runs in applications
        },
    }
    file.write_text(chart.bars("Time with offload, as a share of the time without", groups))


def publish(folder: Path, pages: list[Path]) -> None:
    """A table without results stays as it is."""
    results = Results(sorted(folder.glob("*.csv")))
    tables = {
        "baselines": baselines_table(results),
        "operations": operations_table(results),
        "modes": modes_table(results),
        "full": full_table(results),
        "ucc": ucc_table(results),
        "always": links_table(results, "always"),
        "faster": links_table(results, "faster"),
        "fft": fft_table(results),
        "costs": costs_table(results),
        "posts": posts_table(results),
        "jobs": jobs_table(results),
    }
    if (folder / "applications" / "runs.csv").exists():
        tables |= application_tables(folder / "applications")

    def fill(found: re.Match[str]) -> str:
        table = tables.get(found[1], [])
        return f"<!-- {found[1]} -->\n{markdown(table)}<!-- end -->" if table[1:] else found[0]

    for page in pages:
        text = re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", fill, page.read_text(), flags=re.S)
        page.write_text(text)


def channel_table(file: Path) -> Table:
    results = Results([file])
    table = [["bytes", "polling round trip (us)", "ucx_perftest (us)", "ratio"]]
    for size in results.rows:
        ours, theirs = results.column(size, 0), results.column(size, 1)
        table.append([size, spread(ours, 1), spread(theirs, 1), spread(ratios(ours, theirs))])
    return table


def trimmed_mean(values: Figures) -> float:
    """Slurm polls, so launch times come in steps, between which a median would jump."""
    cut = (len(values) + 4) // 8
    end = len(values) - cut
    return statistics.mean(sorted(values)[cut:end])


def launch_tables(file: Path) -> list[Table]:
    """A row is a label, the number of the command in its race, and microseconds."""
    results = Results([file])

    def times(label: str, command: int) -> Figures:
        return [micros / 1000 for micros in results.column(label, 1, str(command))]

    def cell(values: Figures) -> str:
        return f"{trimmed_mean(values):.1f} ({min(values):.1f}-{max(values):.1f})"

    def compared(name: str, baseline: Figures, ours: Figures) -> list[str]:
        ratio = trimmed_mean(ours) / trimmed_mean(baseline)
        return [name, cell(baseline), cell(ours), f"{ratio:.2f}"]

    jobs = [["2 nodes", "plain (ms)", "with offload (ms)", "ratio"]]
    unused = [["a job without offload, against", "baseline (ms)", "with our plugin (ms)", "ratio"]]
    sizes = [["nodes", "transport", "plain (ms)", "with offload (ms)", "added per node (ms)"]]
    idle = [["daemon", "CPU over 10 s (% of a core)", "resident (MiB)"]]
    configs = [["launch with 10,000 hosts as", "one host (ms)", "10,000 (ms)", "ratio"]]
    checks = [["config check", "hosts", "time (ms)", "peak memory (MiB)"]]
    calls = [["exec", "ssh (ms)", "ours (ms)", "ratio"]]
    runs = [["2 nodes", "`--dpu-offload` (ms)", "`--dpu-run=true` (ms)", "ratio"]]
    peaks = [["peak memory", "exec (MiB)", "launcher (MiB)", "agent (MiB)"]]
    worlds = [["world", "warm ssh (ms)", "ours (ms)", "ratio", "ours per node (ms)", "steps"]]
    for label in results.rows:
        if label == "idle":
            busy_ns, resident_kib = map(int, results.rows[label][0])
            percent = 100 * busy_ns / 10e9
            idle.append(["after a collective", f"{percent:.3f}", f"{resident_kib / 1024:.1f}"])
            continue
        first, second, third = (times(label, command) for command in (1, 2, 3))
        match label.split(":"):
            case ["job", transport]:
                jobs.append(compared(f"whole job, {transport}", first, second))
            case ["step", transport]:
                jobs.append(compared(f"later step, {transport}", first, second))
            case ["unused"]:
                unused.append(compared("an empty plugin", second, third))
                unused.append(compared("no plugin", first, third))
            case ["nodes", nodes, transport]:
                added = (trimmed_mean(second) - trimmed_mean(first)) / int(nodes)
                sizes.append([nodes, transport, cell(first), cell(second), f"{added:.1f}"])
            case ["exec", transport]:
                calls.append(compared(f"`true`, {transport}", first, second))
            case ["cat", transport]:
                calls.append(compared(f"1 GiB through `cat`, {transport}", first, second))
                calls.append(compared(f"against `ssh -c` AES, {transport}", third, second))
            case ["run", scope, transport]:
                name = "whole job" if scope == "job" else "later step"
                runs.append(compared(f"{name}, {transport}", first, second))
            case ["peaks", mebibytes, transport]:
                kib = [results.column(label, 1, part)[0] for part in ("exec", "launcher", "agent")]
                name = f"after {mebibytes} MiB, {transport}"
                peaks.append([name, *(f"{one / 1024:.1f}" for one in kib)])
            case ["world", mpi, nodes]:
                (steps,) = results.column(label, 1, "steps")
                row = compared(f"{mpi}, {nodes} nodes", first, second)
                worlds.append([*row, f"{trimmed_mean(second) / int(nodes):.0f}", f"{steps:.0f}"])
            case ["config"]:
                configs.append(compared("one range", first, second))
                configs.append(compared("10,000 tables", first, third))
            case ["check", form, hosts]:
                (peak_kib,) = results.column(label, 1, "memory")
                checks.append([form, hosts, cell(first), f"{peak_kib / 1024:.0f}"])
            case _:
                sys.exit(f"figures: {file} has a row of unknown kind: {label}")
    tables = (jobs, unused, sizes, idle, configs, checks, calls, runs, peaks, worlds)
    return [table for table in tables if table[1:]]


def route_tables(file: Path) -> list[Table]:
    """A row is SECTION-SETUP, three cells that name the case, and its time."""
    results = Results([file])

    def cases(label: str) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(tuple(row[:3]) for row in results.rows[label]))

    def times(label: str, case: tuple[str, ...]) -> Figures:
        return [float(row[3]) for row in results.rows[label] if tuple(row[:3]) == case]

    def compared(section: str, case: tuple[str, ...], baseline: str, *setups: str) -> list[str]:
        theirs = times(f"{section}-{baseline}", case)
        ours = (times(f"{section}-{setup}", case) for setup in setups)
        return [spread(theirs, 0), *(spread(ratios(values, theirs)) for values in ours)]

    unshaped = [["unshaped", "size", "compute", "no flag (us)", "bare flag", "with a profile"]]
    for section in ("calls", "window"):
        for case in cases(f"{section}-host"):
            name = case[0] if section == "calls" else "window of messages"
            computes = "no" if case[2] == "0" else "yes"
            figures = compared(section, case, "host", "bare", "profile")
            unshaped.append([name, size_name(int(case[1])), computes, *figures])

    shaped = [["1 Gbit/s", "`when=always`", "bare flag"]]
    for section, name in (("fft", "short FFT (ms)"), ("late", "exchange that computes late (us)")):
        for case in cases(f"{section}-always"):
            shaped.append([name, *compared(section, case, "always", "bare")])

    head = ["no flag (us)", "bare flag (us)", "`when=always` (us)", "within twice plus 1 us"]
    pending = [["requests", "count", "CPU time of", *head]]
    for case in cases("pending-host"):
        host, *ours = (times(f"pending-{setup}", case) for setup in ("host", "bare", "always"))
        within = all(statistics.median(one) <= 2 * statistics.median(host) + 1 for one in ours)
        pending.append([*case, spread(host), *map(spread, ours), "yes" if within else "NO"])
    return [table for table in (unshaped, shaped, pending) if table[1:]]


def quickstart_text(folder: Path) -> str:
    results = Results([folder / "overlap.csv"])
    lines = [
        f"{'':10}{'overlap (%)':>24}{'time alone (ms)':>24}{'with compute (ms)':>24}",
        f"{'block':>10}" + f"{'without':>12}{'with DPUs':>12}" * 3,
    ]
    for case in results.cases("offload"):
        line = f"{case[1] // 1024:6} KiB"
        for figure, unit, digits in (("overlap", 1, 0), ("alone", 1000, 1), ("both", 1000, 1)):
            for label, mode in (("plain", "host"), ("offload", "offload")):
                values = results.overlap(label, case, mode, figure)
                if not values:
                    sys.exit("figures: nothing was offloaded")
                line += f"{values[0] / unit:12.{digits}f}"
        lines.append(line)
    runs = read_runs(folder)
    require_one_result(runs)
    plain, offloaded = (run.seconds for run in runs)
    lines.append(f"PETSc's CG solver: {plain:.1f} s without, {offloaded:.1f} s with DPUs")
    return "\n".join(lines) + "\n"


def main() -> None:
    match sys.argv[1:]:
        case ["applications", folder]:
            print(*map(markdown, application_tables(Path(folder)).values()), sep="\n", end="")
        case ["publish", folder, *pages]:
            publish(Path(folder), [Path(page) for page in pages])
        case ["chart", folder, file]:
            draw_chart(Path(folder), Path(file))
        case ["channel", file]:
            print(markdown(channel_table(Path(file))), end="")
        case ["launch", file]:
            print(*map(markdown, launch_tables(Path(file))), sep="\n")
        case ["routes", file]:
            print(*map(markdown, route_tables(Path(file))), sep="\n", end="")
        case ["quickstart", folder]:
            print(quickstart_text(Path(folder)), end="")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
