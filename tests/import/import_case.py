"""What the importers' tests share."""

import json

from harness import Case

VIEWS = ("api_calls", "kernels", "copies", "memsets", "spans", "processes", "threads", "notices")


class ImportCase(Case):
    def write(self, content, name="trace"):
        """Writes bytes, text or a JSON document. The name tells nothing of the format."""
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content)
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def rows(self, path, sql):
        output = self.coldspot("sql", "--format", "json", path, sql).stdout
        return [tuple(row.values()) for row in json.loads(output)]

    def contents(self, path, views=(*VIEWS, "devices", "meta", "properties")):
        return {view: sorted(self.rows(path, f"SELECT * FROM {view}"), key=repr) for view in views}

    def assert_refused(self, path, *phrases):
        error = self.coldspot("sql", "--", path, "SELECT 1", status=2).stderr
        for phrase in (str(path), *phrases):
            self.assertIn(phrase, error)
