fixed: [race, gender, marital_status]
increase_only: [age, education]
order:
  - [education, [School, HS-grad, Some-college, Assoc, Bachelors, Masters, Prof-school, Doctorate]]
ranges:
  - [hours_per_week, [10, 60]]
rules:
  - age <= old(age) + 10
