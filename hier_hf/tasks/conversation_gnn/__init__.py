"""Reply links, threads and pronouns with the conversation GNN."""
