def find(products, query):
    return [product for product in products if query in product]
