# Scripted replies, by issue number.
items:
  1:
    maker:
      - search: {pattern: coupon}
      - github_assign: {number: 1, users: [payments-owner]}
        github_comment: {number: 1, body: "We will look into this."}
      - Assigned it and left a comment.

      - read_file: {path: shop/checkout.py}
      - github_assign: {number: 1, users: [payments-owner]}
        github_comment:
          number: 1
          body: >-
            `total()` subtracts each coupon with no floor (shop/checkout.py:5).
            Next step: stop at zero, and add a test with coupons worth more than the basket.
      - remember: {note: Everything about amounts to charge is in shop/checkout.py.}
      - The total has no floor at zero.
    checker:
      - submit_verdict: {verdict: revise, reason: The comment names no next step and cites no file.}
      - read_file: {path: shop/checkout.py}
      - submit_verdict: {verdict: pass, reason: "Line 5 is the cause, and CODEOWNERS agrees on the owner."}
  2:
    maker:
      - github_label: {number: 2, add: [needs-info]}
        github_comment: {number: 2, body: "Which page were you on, and what did it show?", defer: true}
      - The report is too thin to plan from.
    checker:
      - submit_verdict: {verdict: pass, reason: "It asks one question, and that one would unblock it."}
  3:
    maker:
      - No change. It has an owner and a plan already.
    checker:
      - submit_verdict: {verdict: pass, reason: The owner fits and the plan cites shop/search.py.}
