"""The reports that the manual shows are what coldspot prints for those traces."""

import re

from harness import ROOT, Case

SHOWN = re.compile(r"^```\n\$ coldspot (.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Manual(Case):
    def test_shown_output_is_real(self):
        for page in (ROOT / "README.md", ROOT / "docs" / "walkthrough.md"):
            examples = SHOWN.findall(page.read_text())
            self.assertTrue(examples, page.name)
            for command, shown in examples:
                words = [ROOT / w if w.startswith("tests/") else w for w in command.split()]
                printed = self.coldspot(*words).stdout
                for excerpt in shown.split("...\n"):
                    self.assertIn(excerpt, printed, f"{page.name}: {command}")
