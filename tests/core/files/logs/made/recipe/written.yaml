task: written
dataset_path: json
dataset_kwargs: {data_files: {test: recipe/sums.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: q
doc_to_target: a
metric_list: [{metric: exact_match}, {metric: bleu}]
filter_list:
  - {name: raw, filter: [{function: take_first}]}
  - {name: digits, filter: [{function: regex, regex_pattern: '(\d+)'}, {function: take_first}]}
