-- No rule on the features picks these segments out. Use `segmentry score`.
SELECT entity, NULL AS segment FROM features;
