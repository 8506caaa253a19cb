import unittest

from primes import primes_below


class Primes(unittest.TestCase):
    def test_small(self):
        self.assertEqual(primes_below(12), [2, 3, 5, 7, 11])

    def test_count(self):
        self.assertEqual(len(primes_below(1000)), 168)
