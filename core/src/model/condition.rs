//! The conditions that Kubernetes writes in an HPA's status. One that a step does not set keeps its reason.

use crate::named::named;

named! {
    /// A type of Kubernetes condition.
    Condition {
        /// Whether the count could be changed, and whether a window held it.
        AbleToScale = 0 "AbleToScale",
        /// Whether metrics could be read.
        ScalingActive = 1 "ScalingActive",
        /// Whether a limit or a bound applied.
        ScalingLimited = 2 "ScalingLimited",
        /// Whether the controller itself took the count to zero. Kubernetes 1.34 does not set it.
        ScaledToZero = 3 "ScaledToZero",
    }
}

named! {
    /// The reason that Kubernetes gives for a condition.
    ConditionReason {
        /// The count was read, and nothing more was done.
        SucceededGetScale = 1 "SucceededGetScale",
        /// The count was changed.
        SucceededRescale = 2 "SucceededRescale",
        /// No window held the proposal back.
        ReadyForNewScale = 3 "ReadyForNewScale",
        /// The up window held the proposal back.
        ScaleUpStabilized = 4 "ScaleUpStabilized",
        /// The down window held the proposal back.
        ScaleDownStabilized = 5 "ScaleDownStabilized",
        /// The metrics gave a proposal.
        ValidMetricFound = 6 "ValidMetricFound",
        /// The workload is paused at zero.
        ScalingDisabled = 7 "ScalingDisabled",
        /// A Resource metric failed.
        FailedGetResourceMetric = 8 "FailedGetResourceMetric",
        /// A ContainerResource metric failed.
        FailedGetContainerResourceMetric = 9 "FailedGetContainerResourceMetric",
        /// A Pods metric failed.
        FailedGetPodsMetric = 10 "FailedGetPodsMetric",
        /// An Object metric failed.
        FailedGetObjectMetric = 11 "FailedGetObjectMetric",
        /// An External metric failed.
        FailedGetExternalMetric = 12 "FailedGetExternalMetric",
        /// No limit or bound applied.
        DesiredWithinRange = 13 "DesiredWithinRange",
        /// A limit on growing applied.
        ScaleUpLimit = 14 "ScaleUpLimit",
        /// A limit on shrinking applied.
        ScaleDownLimit = 15 "ScaleDownLimit",
        /// The maximum applied.
        TooManyReplicas = 16 "TooManyReplicas",
        /// The minimum applied.
        TooFewReplicas = 17 "TooFewReplicas",
        /// The latest change was to zero.
        ScaledToZero = 18 "ScaledToZero",
        /// The latest change was not to zero.
        NotScaledToZero = 19 "NotScaledToZero",
    }
}

/// The reason of each condition that has been set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Conditions(pub(crate) u32);

impl Conditions {
    pub(crate) const NONE: Self = Self(0);

    /// The condition's reason, if it has ever been set.
    pub const fn get(self, condition: Condition) -> Option<ConditionReason> {
        ConditionReason::from_code(self.code(condition))
    }

    /// The number of the condition's reason, or 0.
    #[doc(hidden)]
    pub const fn code(self, condition: Condition) -> u32 {
        (self.0 >> (8 * condition as u32)) & 0xff
    }

    pub(crate) const fn with(self, condition: Condition, reason: ConditionReason) -> Self {
        let shift = 8 * condition as u32;
        Self(self.0 & !(0xff << shift) | (reason as u32) << shift)
    }
}
