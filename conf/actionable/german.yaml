# The levels' names are the file's, and many are wrong. The comments give what they mean.
fixed: [age, personal_status, foreign_worker, num_dependents, credit_history, purpose, residence_since]
increase_only: [checking_status, savings_status, property_magnitude, employment, job, installment_commitment]
decrease_only: [credit_amount, existing_credits]
order:
  # no account, overdrawn, up to 200 DM, more
  - [checking_status, ["<0", "0<=X<200", ">=200", no checking]]
  # none, under 100 DM, up to 500, up to 1,000, more
  - [savings_status, ["<100", "100<=X<500", "500<=X<1000", ">=1000", no known savings]]
  # none, a car, savings or life insurance, real estate
  - [property_magnitude, [real estate, life insurance, car, no known property]]
  - [employment, [unemployed, "<1", "1<=X<4", "4<=X<7", ">=7"]]
  - [job, [unemp/unskilled non res, unskilled resident, skilled, high qualif/self emp/mgmt]]
allowed:
  - [checking_status, [">=200", no checking]]  # nobody is told to overdraw
