task: choice
dataset_path: json
dataset_kwargs: {data_files: {test: recipe/sums.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: q
doc_to_choice: choices
doc_to_target: label
metric_list: [{metric: acc}, {metric: brier_score}]
