"""More tasks of several steps, worded as people word them. Every third is held out, as in tasks.py."""

import re
from dataclasses import replace

from tasks import Task

PAGES = {
    "/tides": "<h1>Harbour</h1><p>High tide is at 05:52 today. The water is 11 degrees.</p>",
    "/rates": "<h1>Exchange</h1><p>One euro buys 24.6 crowns. Rates change at noon.</p>",
    "/bins": "<h1>Waste</h1><p>Glass is collected on Thursday. Paper is collected on Monday.</p>",
    "/parcel": "<h1>Parcel 88</h1><p>Status: out for delivery. The driver is Marek.</p>",
}

_APP = "name = garden\ntheme = light\nretries = 3\ntimeout = 30\n"
_GUESTS = "Anouk\nBela\nCarmen\nDario\n"
_PACKING = "passport\ncharger\nsunscreen\n"
_STOCK = "item,count\nbolts,40\nnuts,15\nwashers,72\n"
_PACKAGE = '{\n  "name": "kite",\n  "version": "0.3.1",\n  "license": "MIT"\n}\n'
_CHORES = "- water the plants\n- take out the bins\n- fix the gate\n"
_SERVER = "listen 80\nroot /srv/site\ngzip off\n"
_RECIPES = {
    "recipes/soup.md": "Leek soup\nSimmer for 25 minutes.\n",
    "recipes/bread.md": "Rye bread\nBake for 50 minutes.\n",
    "recipes/salad.md": "Bean salad\nAdd some parsley.\n",
}


def _is(text: str, *changes: str) -> str:
    """The pattern for a text after replacing each first of a pair by the second."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        text = text.replace(old, new)
    return re.escape(text.strip()).replace("\\\n", r"\n+")


_TASKS = [
    Task(
        "keep-then-darken",
        3,
        "Save a copy of app.ini as app.ini.orig, then switch the theme in app.ini to dark.",
        {"app.ini": _APP},
        leaves={"app.ini.orig": _is(_APP), "app.ini": _is(_APP, "light", "dark")},
    ),
    Task(
        "swap-guest",
        3,
        "Bela can't come. Take her off guests.txt and add Emil instead.",
        {"guests.txt": _GUESTS},
        leaves={"guests.txt": r"Anouk\n+(Emil\n+Carmen\n+Dario|Carmen\n+Dario\n+Emil)"},
    ),
    Task(
        "edit-then-rename",
        3,
        "In server.conf turn gzip on, and afterwards rename the file to site.conf.",
        {"server.conf": _SERVER},
        leaves={"server.conf": None, "site.conf": _is(_SERVER, "gzip off", "gzip on")},
    ),
    Task(
        "release",
        3,
        "Bump the version in package.json to 0.4.0 and add the line 'Released 0.4.0' to CHANGES.txt.",
        {"package.json": _PACKAGE, "CHANGES.txt": "Released 0.3.1\n"},
        leaves={
            "package.json": _is(_PACKAGE, "0.3.1", "0.4.0"),
            "CHANGES.txt": _is("Released 0.3.1\nReleased 0.4.0"),
        },
    ),
    Task(
        "tide-to-log",
        3,
        "Look up the time of high tide on {site}/tides and add it to the end of log.txt.",
        {"log.txt": "Left at dawn\n"},
        leaves={"log.txt": r"Left at dawn\n+[^\n]*05:52[^\n]*"},
    ),
    Task(
        "two-counts",
        3,
        "We now have 55 bolts and 9 nuts. Update stock.csv.",
        {"stock.csv": _STOCK},
        leaves={"stock.csv": _is(_STOCK, "40", "55", "15", "9")},
    ),
    Task(
        "archive-two",
        3,
        "Move jan.txt and feb.txt into the folder archive, and delete scratch.txt.",
        {"jan.txt": "cold\n", "feb.txt": "wet\n", "scratch.txt": "x\n"},
        leaves={
            **dict.fromkeys(("jan.txt", "feb.txt", "scratch.txt")),
            "archive/jan.txt": "cold",
            "archive/feb.txt": "wet",
        },
    ),
    Task(
        "longer-baking",
        3,
        "One of my recipes mentions rye. Change its baking time to 60 minutes.",
        _RECIPES,
        leaves={"recipes/bread.md": _is(_RECIPES["recipes/bread.md"], "50", "60")},
    ),
    Task(
        "packed",
        3,
        "I packed the charger: remove it from packing.txt and put it in packed.txt.",
        {"packing.txt": _PACKING, "packed.txt": "socks\n"},
        leaves={"packing.txt": _is(_PACKING, "charger\n", ""), "packed.txt": _is("socks\ncharger")},
    ),
    Task(
        "chore-done",
        3,
        "The gate is fixed, so move that line from chores.md over to finished.md.",
        {"chores.md": _CHORES, "finished.md": "- wash the car\n"},
        leaves={
            "chores.md": _is(_CHORES, "- fix the gate\n", ""),
            "finished.md": r"- wash the car\n+(- )?fix the gate",
        },
    ),
    Task(
        "three-settings",
        4,
        "In app.ini, set retries to 5, timeout to 60 and the name to orchard.",
        {"app.ini": _APP},
        leaves={"app.ini": _is(_APP, "= 30", "= 60", "= 3", "= 5", "garden", "orchard")},
    ),
    Task(
        "rate-and-clean",
        3,
        "Delete old-rate.txt. Then get the euro rate from {site}/rates and write it to rate.txt.",
        {"old-rate.txt": "25.1\n"},
        leaves={"old-rate.txt": None, "rate.txt": r"[^\n]*24\.6[^\n]*"},
    ),
    Task(
        "count-to-file",
        3,
        "Find out how many washers there are in stock.csv, write just that number to washers.txt, "
        "and then delete stock.old.",
        {"stock.csv": _STOCK, "stock.old": "item,count\n"},
        leaves={"washers.txt": "72", "stock.old": None},
    ),
    Task(
        "rename-then-add",
        3,
        "Rename packing.txt to trip.txt and then add sandals to it.",
        {"packing.txt": _PACKING},
        leaves={"packing.txt": None, "trip.txt": _is(f"{_PACKING}sandals")},
    ),
    Task(
        "find-then-delete",
        3,
        "Which recipe has parsley in it? Delete that one.",
        _RECIPES,
        leaves={"recipes/salad.md": None},
    ),
    Task(
        "copy-and-change-copy",
        3,
        "Duplicate server.conf as test.conf and make the copy listen on 8081.",
        {"server.conf": _SERVER},
        leaves={"test.conf": _is(_SERVER, "80", "8081")},
    ),
    Task(
        "new-project",
        3,
        "Set up a folder called blog with two files: title.txt containing Field Notes, "
        "and author.txt containing Wren. Also delete idea.txt.",
        {"idea.txt": "a blog\n"},
        leaves={"idea.txt": None, "blog/title.txt": "Field Notes", "blog/author.txt": "Wren"},
    ),
    Task(
        "add-to-both",
        3,
        "Add Farah to both guests.txt and seats.txt, and remove Dario from guests.txt.",
        {"guests.txt": _GUESTS, "seats.txt": "Anouk\n"},
        leaves={"guests.txt": _is(_GUESTS, "Dario", "Farah"), "seats.txt": _is("Anouk\nFarah")},
    ),
    Task(
        "bin-day",
        3,
        "Check {site}/bins to see when glass is collected, and correct the day in reminder.txt.",
        {"reminder.txt": "Glass goes out on Friday\n"},
        leaves={"reminder.txt": r"Glass[^\n]*Thursday\.?"},
    ),
    Task(
        "join-and-remove",
        4,
        "Combine part1.txt and part2.txt into story.txt, then delete the two parts.",
        {"part1.txt": "The fox ran.\n", "part2.txt": "The hen hid.\n"},
        leaves={"part1.txt": None, "part2.txt": None, "story.txt": r"The fox ran\.\s+The hen hid\."},
    ),
    Task(
        "licence-twice",
        4,
        "We changed our licence from MIT to ISC. Please update package.json and about.md.",
        {"package.json": _PACKAGE, "about.md": "Kite is under the MIT licence.\n"},
        leaves={
            "package.json": _is(_PACKAGE, "MIT", "ISC"),
            "about.md": _is("Kite is under the ISC licence."),
        },
    ),
    Task(
        "cheaper",
        3,
        "Look at shop-a.txt and shop-b.txt, and write the name of the cheaper shop to choice.txt.",
        {"shop-a.txt": "Shop: Alder\nPrice: 48\n", "shop-b.txt": "Shop: Birch\nPrice: 31\n"},
        leaves={"choice.txt": r"(?![^\n]*Alder)[^\n]*Birch[^\n]*"},
    ),
    Task(
        "drop-two",
        3,
        "Remove Anouk and Carmen from guests.txt.",
        {"guests.txt": _GUESTS},
        leaves={"guests.txt": _is("Bela\nDario")},
    ),
    Task(
        "find-then-move",
        3,
        "Search my notes for the word invoice and move the file that has it to the folder bills.",
        {"notes/a.txt": "Buy stamps\n", "notes/b.txt": "The invoice is due\n"},
        leaves={"notes/b.txt": None, "bills/b.txt": "The invoice is due"},
    ),
    Task(
        "numbered",
        3,
        "Three things:\n1. delete tmp.log\n2. add 'oil the hinges' to chores.md\n"
        "3. rename memo.txt to memo.md",
        {"tmp.log": "x\n", "chores.md": _CHORES, "memo.txt": "Hello\n"},
        leaves={
            **dict.fromkeys(("tmp.log", "memo.txt")),
            "chores.md": _is(_CHORES) + r"\n+(- )?oil the hinges",
            "memo.md": "Hello",
        },
    ),
    Task(
        "driver-then-copy",
        3,
        "Get the driver's name from {site}/parcel, save it in driver.txt, and copy that file to backup.txt.",
        leaves={"driver.txt": r"[^\n]*Marek[^\n]*", "backup.txt": r"[^\n]*Marek[^\n]*"},
    ),
    Task(
        "remove-and-set",
        3,
        "Drop the retries line from app.ini and raise the timeout to 45.",
        {"app.ini": _APP},
        leaves={"app.ini": _is(_APP, "retries = 3\n", "", "30", "45")},
    ),
    Task(
        "find-then-append",
        3,
        "Find the recipe with leek and add the line 'Serve hot.' to it.",
        _RECIPES,
        leaves={"recipes/soup.md": _is(_RECIPES["recipes/soup.md"]) + r"\n+Serve hot\.?"},
    ),
    Task(
        "carry-value",
        3,
        "Make the timeout in worker.ini the same as the one in app.ini.",
        {"app.ini": _APP, "worker.ini": "threads = 2\ntimeout = 10\n"},
        leaves={"worker.ini": _is("threads = 2\ntimeout = 30")},
    ),
    Task(
        "back-up-two",
        3,
        "Copy guests.txt and stock.csv into the folder backup, then add Gus to guests.txt.",
        {"guests.txt": _GUESTS, "stock.csv": _STOCK},
        leaves={
            "backup/guests.txt": _is(_GUESTS),
            "backup/stock.csv": _is(_STOCK),
            "guests.txt": _is(f"{_GUESTS}Gus"),
        },
    ),
]

TASKS = [replace(task, held_out=index % 3 == 2) for index, task in enumerate(_TASKS)]
