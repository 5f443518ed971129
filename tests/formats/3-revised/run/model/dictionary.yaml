# What this data means. Correct it, and give it to --dictionary.
# Every key is optional, and what is left out is guessed. 'by' tells who said so.
#
# Guessed: By 'is_deleted', 10 rows of 220 are marked as deleted.
#   Now they are left out: {tables: {data: {keep: "\"is_deleted\" IS NULL OR NOT lower(\"is_deleted\") IN ('yes', 'true', 'y', 't', '1')"}}}
#   Or they count: {columns: {is_deleted: {role: feature}}}
#
tables:
  data: {keep: "\"is_deleted\" IS NULL OR NOT lower(\"is_deleted\") IN ('yes', 'true', 'y', 't', '1')", by: guess}
columns:
  plan: {levels: {B: basic, P: premium, F: free}, by: dictionary}
  member_id: {role: entity, by: guess}
