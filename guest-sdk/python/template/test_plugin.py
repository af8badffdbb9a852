import unittest
from unittest.mock import Mock

from pawl import File, Refused, create_file
from plugin import Add

NOTE = {"name": "todo", "text": "buy milk"}


class AddTest(unittest.TestCase):
    def test_plans_one_new_file(self):
        host = Mock(stat=lambda file: None)
        plan = Add().dry_run(host, NOTE, Add().preflight(host, NOTE))
        self.assertEqual(plan.effects, [create_file(File("data", "todo"), "buy milk")])

    def test_refuses_to_overwrite(self):
        with self.assertRaises(Refused):
            Add().preflight(Mock(), NOTE)
