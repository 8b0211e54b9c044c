"""Each job gives its cases, for the quick or the full size and a backend."""

from benchmarks.jobs import classifying, clustering, importing, motifs, risk_scores

JOBS = {
    "neighbors": clustering.neighbors,
    "linkage": clustering.linkage,
    "import": importing.tables,
    "classify": classifying.cohorts,
    "holdouts": classifying.holdouts,
    "enrichment": classifying.enrichment,
    "match": motifs.matching,
    "motifs": motifs.search,
    "genotypes": risk_scores.genotypes,
    "lasso": risk_scores.lasso,
}
