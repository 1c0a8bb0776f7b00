from movestate.hmm.fitting import fit_likelihood as fit_likelihood
