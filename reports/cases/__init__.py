"""A run case by case: which cases tell the most, and all that is known of one."""
