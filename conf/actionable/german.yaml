fixed: [age, personal_status, foreign_worker, num_dependents, credit_history, purpose]
increase_only: [employment, residence_since, job]
decrease_only: [credit_amount]
order:
  - [employment, [unemployed, "<1", "1<=X<4", "4<=X<7", ">=7"]]
  - [job, [unemp/unskilled non res, unskilled resident, skilled, high qualif/self emp/mgmt]]
