"""Every Hydra program imports these modules, so they import cfx only once they are used."""
