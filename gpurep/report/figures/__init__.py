"""Every figure is a function of one table, so that it can be drawn again from a folder."""

from gpurep.report.figures import clusters, cohort, features, motifs, performance
from gpurep.report.style import Drawing

DRAWINGS: dict[str, Drawing] = {
    "repertoires": cohort.repertoires,
    "overlap": cohort.overlap,
    "roc": performance.roc,
    "permutations": performance.permutations,
    "scores": performance.scores,
    "representations": performance.representations,
    "selection": features.selection,
    "v_usage": features.usage,
    "j_usage": features.usage,
    "length_usage": features.usage,
    "sets": features.sets,
    "kmers": features.kmers,
    "mil": features.mil,
    "logos": clusters.logos,
    "carriers": clusters.carriers,
    "motifs": motifs.along_the_sequence,
    "motif_depth": motifs.against_depth,
}
