CREATE TABLE readings (
    sensor  text NOT NULL,
    celsius numeric(4, 1) NOT NULL
);
