"""From frames to verdicts, by the commands: three epochs of a star with a planet, a background star, and an
artefact that shows once.
"""

import csv
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from astropy.time import Time

from rsmcli.cli._main import main as rsm
from rsmcli.vetting.host import Host
from scenes.motions import astropy_track
from validation._runner import verdict

HOST = Host("HD 1", 84.3, -47.1, 25.0, 45.0, -30.0)
DATES = ("2018-01-10", "2018-11-20", "2020-02-05")
EXPECTED = {
    "planet": ("false", "bound", "candidate"),
    "background star": ("false", "background", "background"),
    "artefact": ("true", "ambiguous"),
}


def scene():
    """For each epoch, each source's (east and north in mas, contrasts in H2 and H3)."""
    track = astropy_track(HOST, Time(list(DATES)).mjd)
    for epoch, drift in enumerate(track):
        sources = {
            "planet": (np.array([250 + 4 * epoch, 260 - 3 * epoch]), "3e-5,1.2e-5"),
            "background star": (np.array([-300, -380]) + drift, "1.2e-5,1.2e-5"),
        }
        yield sources | ({"artefact": (np.array([-420, 200]), "2e-5,2e-5")} if epoch == 1 else {})


def command(line, *more):
    if rsm([*line.split(), *more]):
        raise RuntimeError(line)


def vetted():
    """The last table's rows, each with the name of the source that was put at its place, or None."""
    Path("hosts.csv").write_text(
        "star,ra_deg,dec_deg,parallax_mas,pmra_masyr,pmdec_masyr,mag_h2,mag_h3\n"
        f"HD 1,{HOST.ra_deg},{HOST.dec_deg},{HOST.parallax_mas},"
        f"{HOST.pmra_masyr},{HOST.pmdec_masyr},7.5,7.5\n"
    )
    epochs = dict(zip(DATES, scene(), strict=True))
    for seed, (date, sources) in enumerate(epochs.items(), 36100):
        planets = " ".join(
            f"--planet {np.hypot(*place)},{np.degrees(np.arctan2(*place)) % 360},{contrasts}"
            for place, contrasts in sources.values()
        )
        command(
            f"simulate --seed {seed} --frames 40 --size 111 --date {date} {planets} -o o.h5", "--star=HD 1"
        )
        command(f"run o.h5 --params paper:2 -o {date}")
    each = " ".join(f"{date}/sources.csv --contrast {date}/contrast.csv" for date in DATES)
    command(f"link {each} --hosts hosts.csv -o linked.csv")
    command("motion linked.csv --hosts hosts.csv --all-rows -o moved.csv")
    command("cmd-classify moved.csv --hosts hosts.csv -o vetted.csv")
    for row in csv.DictReader(Path("vetted.csv").read_text().splitlines()):
        angle = np.radians(float(row["pa_deg"]))
        place = float(row["sep_mas"]) * np.array([np.sin(angle), np.cos(angle)])
        near = [name for name, (put, _) in epochs[row["date"]].items() if np.hypot(*(place - put)) < 20]
        yield (near or [None])[0], row


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = list(vetted())
    met = [verdict("rows of sources that nobody put there", sum(name is None for name, _ in rows), high=0)]
    for name, expected in EXPECTED.items():
        own = [row for put, row in rows if put == name]
        given = {(r["object"], r["false_positive"], r["motion_verdict"], r["cmd_verdict"]) for r in own}
        print(f"{name}, {len(own)} rows; object, false_positive, motion, colour: {given}")
        right = len(given) == 1 and given.pop()[1 : 1 + len(expected)] == expected
        met.append(verdict(f"{name}: one object with the right verdicts", right, low=1))
    return all(met)
