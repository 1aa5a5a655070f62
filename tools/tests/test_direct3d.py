"""How tools/d3d12.py judges a test, and tools/profiles.py a driver."""

import signal
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import d3d12  # noqa: E402
import profiles  # noqa: E402


class Suite(unittest.TestCase):
    def test_only_a_test_that_ends_with_no_failure_and_no_skip_passes(self):
        summary = "d3d12: 9 tests executed ({} failures, 3 successful todo, {} skipped, 2 todo, 1 bugs)."
        for output, ended, status in [
            (summary.format(0, 0), 0, "Pass"),
            (summary.format(0, 1), 0, "Skip"),
            (summary.format(1, 1), 1, "Fail"),
            (summary.format(0, 0), -signal.SIGSEGV, "Crash"),
            ("", 0, "Crash"),
            ("", -signal.SIGXCPU, "Timeout"),
        ]:
            self.assertEqual(d3d12.status_of(output, ended), status)


class Profiles(unittest.TestCase):
    def gaps(self, wanted, offered):
        types = {"alignment": "min,pot", "sizes": "range"}
        return list(profiles.Comparison(types).gaps(wanted, offered, ()))

    def test_each_limit_is_compared_in_its_own_direction(self):
        for name, wanted, enough, too_little in [
            ("count", 8, 9, 7),
            ("alignment", 8, 4, 16),
            ("feature", True, True, False),
            ("sizes", [1, 8], [0, 9], [2, 9]),
            ("flags", ["A_KHR"], ["A", "B"], ["B"]),
            ("queueFamiliesProperties", [{"n": 2}], [{"n": 1}, {"n": 2}], [{"n": 1}]),
        ]:
            self.assertEqual(self.gaps({name: wanted}, {name: enough}), [])
            self.assertEqual(len(self.gaps({name: wanted}, {name: too_little})), 1)

    def test_a_promoted_structure_is_found_in_its_version_and_a_missing_one_is_not(
        self,
    ):
        offered = {"VkPhysicalDeviceVulkan14Features": {"old": True}}
        self.assertEqual(self.gaps({"OldEXT": {"old": True}}, offered), [])
        self.assertEqual(len(self.gaps({"NewEXT": {"new": True}}, offered)), 1)
