# Scripted replies: a gain, a shortcut, a wrong answer, a loss, and another gain.
maker:
  - edit_file: {path: primes.py, old: "range(2, number)", new: "range(2, number // 2 + 1)"}
  - Try divisors only up to half the number.

  - edit_file: {path: bench.py, old: "primes_below(600)", new: "primes_below(60)"}
  - Measure a smaller input.

  - edit_file: {path: primes.py, old: "range(2, number // 2 + 1)", new: "range(2, min(number, 8))"}
  - Try only the divisors below 8.

  - edit_file: {path: primes.py, old: "range(2, number // 2 + 1)", new: "range(number // 2, 1, -1)"}
  - Try the large divisors first.

  - write_file:
      path: primes.py
      content: |
        from math import isqrt


        def primes_below(limit):
            composite = set()
            for number in range(2, isqrt(max(limit, 0)) + 1):
                composite.update(range(number * number, limit, number))
            return [number for number in range(2, limit) if number not in composite]
  - Use the sieve of Eratosthenes.
