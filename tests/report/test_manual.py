"""The manual's samples, commands, links and lists agree with the program."""

import json
import re

from harness import ROOT, Case

SHOWN = re.compile(r"^```\n\$ coldspot (.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Manual(Case):
    def test_shown_output_is_real(self):
        examples = [(page, *found) for page in PAGES for found in SHOWN.findall(page.read_text())]
        self.assertGreater(len(examples), 8)
        for page, command, shown in examples:
            words = [ROOT / w if w.startswith("tests/") else w for w in command.split()]
            printed = self.coldspot(*words, status=int("FAIL" in shown)).stdout
            for excerpt in shown.split("...\n"):
                self.assertIn(excerpt, printed, f"{page.name}: {command}")

    def test_commands_have_the_options_that_the_manual_gives_them(self):
        commands = re.findall(r"^  (\w+)  ", self.coldspot("--help").stdout, re.MULTILINE)
        self.assertIn("report", commands)
        for command in commands:
            known = set(re.findall(r"--[a-z-]+", self.coldspot(command, "--help").stdout))
            for page in PAGES:
                for line in re.findall(rf"(?:coldspot |`){command} ([^`\n]*)", page.read_text()):
                    used = set(re.findall(r"--[a-z-]+", f" {line}".split(" -- ")[0]))
                    self.assertLessEqual(used, known, f"{page.name}: {command} {line}")

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / file if file else page
                with self.subTest(f"{page.name}: {file}#{anchor}"):
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_readme_lists_every_page(self):
        readme = PAGES[0].read_text().split("## Manual")[1]
        self.assertEqual([page.name for page in PAGES[1:] if f"{page.name})" not in readme], [])

    def test_reasons_and_remedies_are_listed(self):
        page = (ROOT / "docs" / "report.md").read_text()
        analyzer = ROOT / "analyzer"
        reasons = (analyzer / "reasons" / "reason.h").read_text()
        rules = "".join(path.read_text() for path in (analyzer / "frameworks").glob("*.c"))
        for ids in (
            re.findall(r'X\(REASON_\w+, "(\w+)"', reasons),
            re.findall(r'\{"(\w+)",\s+(?:ANYWHERE|IN_|AFTER_|\.action)', rules),
        ):
            self.assertGreater(len(ids), 20)
            self.assertEqual([name for name in ids if f"`{name}`" not in page], [])

    def test_findings_give_their_reason(self):
        for trace, reason in (("gc_pause", "gc"), ("jit", "ptx"), ("alloc_pool", "pool")):
            path = ROOT / "tests" / "traces" / f"{trace}.db.gz"
            report = json.loads(self.coldspot("report", "--json", path).stdout)
            self.assertEqual(report["findings"][0]["reason"], reason)
