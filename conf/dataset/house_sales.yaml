_target_: cfx.datasets.load
name: house_sales
