def total(prices, coupons):
    """The amount to charge, in cents."""
    amount = sum(prices)
    for coupon in coupons:
        amount -= coupon
    return amount
