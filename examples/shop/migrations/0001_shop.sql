CREATE TABLE products (
  sku TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  cents INTEGER NOT NULL,
  stock INTEGER NOT NULL CHECK (stock >= 0)
);

CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  sku TEXT NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL,
  email TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'placed',
  held INTEGER NOT NULL DEFAULT 0,
  pay_url TEXT
);

-- A step sets how much its order holds and the stock follows, so a step that runs twice takes nothing twice.
CREATE TRIGGER move_stock AFTER UPDATE OF held ON orders BEGIN
  UPDATE products SET stock = stock + OLD.held - NEW.held WHERE sku = NEW.sku;
END;

INSERT INTO products VALUES ('lamp', 'Desk lamp', 4900, 100), ('chair', 'Oak chair', 18000, 3);
