"""The mathematics of landmark space: select, project, reconstruct, compare."""

from mvda.landmarks._gaussian import (
    median_bandwidth as median_bandwidth,
    on_sphere as on_sphere,
    probe_distances as probe_distances,
    share_out_of_reach as share_out_of_reach,
    similarities as similarities,
    sphere_height as sphere_height,
    squared_distances as squared_distances,
    weighted_similarities as weighted_similarities,
)
from mvda.landmarks._isolation import (
    Isolation as Isolation,
    compared_columns as compared_columns,
    dense_columns as dense_columns,
)
from mvda.landmarks._overlap import domain_overlap as domain_overlap, overlap
from mvda.landmarks._projection import (
    LandmarkMap as LandmarkMap,
    Landmarks as Landmarks,
    PrecomputedLandmarks as PrecomputedLandmarks,
)
from mvda.landmarks._reconstruction import (
    PairSums as PairSums,
    Reconstruction as Reconstruction,
    column_blocks as column_blocks,
    posterior_mean as posterior_mean,
)
from mvda.landmarks._selection import (
    dominates as dominates,
    ordinary_rows as ordinary_rows,
    pool_size as pool_size,
    spread_out as spread_out,
    stand_in_landmarks as stand_in_landmarks,
    stratified as stratified,
)
from mvda.landmarks._space import (
    column_moments as column_moments,
    input_bytes as input_bytes,
    kernel_scaling as kernel_scaling,
    make_landmarks as make_landmarks,
    make_map as make_map,
    observed_features as observed_features,
    refuse_asymmetric as refuse_asymmetric,
    resolve_kernel as resolve_kernel,
    stacked_tables as stacked_tables,
    widths_of as widths_of,
)
from mvda.landmarks._stand_ins import (
    FEWEST as FEWEST,
    FIVE as FIVE,
    Microaggregation as Microaggregation,
    StandInRows as StandInRows,
    microaggregate as microaggregate,
    pooled_strata as pooled_strata,
    subjects_of as subjects_of,
)

__all__ = ["overlap"]
