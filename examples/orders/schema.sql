CREATE TABLE stock (item text PRIMARY KEY, free integer NOT NULL);
INSERT INTO stock VALUES ('tea', 100), ('cake', 3);

CREATE TABLE orders (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer text NOT NULL,
    item text NOT NULL,
    quantity integer NOT NULL
);

-- It has no unique column, so only idem keeps an order from being shipped twice.
CREATE TABLE shipments (number bigint NOT NULL, customer text NOT NULL);
