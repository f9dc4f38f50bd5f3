"""What each HoldReasonCode means, and what usually mends it."""

from typing import NamedTuple


class HoldCode(NamedTuple):
    name: str
    meaning: str
    mend: str


_FILES = "Mend the path or its permissions, then release it"
_POLICY = "Meet the policy or change it, then release it; else it is held again"
_REPORT = "Release it to try again; if it recurs, have the admin read StarterLog on that machine"
_CLOUD = "Mend the request or the account with the cloud provider, then release it"

_CODES = {
    1: ("UserRequest", "a user or an admin held it", "Release it"),
    3: ("JobPolicy", "its own periodic_hold or on_exit_hold became true", _POLICY),
    4: ("CorruptedCredential", "its credential is invalid", "Renew the proxy or token, then release it"),
    5: ("JobPolicyUndefined", "one of its policy expressions is undefined", _POLICY),
    6: (
        "FailedToCreateProcess",
        "the executable would not start",
        "Check the executable, its #! line and its mode, then release it",
    ),
    7: ("UnableToOpenOutput", "its output file could not be opened", _FILES),
    8: ("UnableToOpenInput", "its input file could not be opened", _FILES),
    9: ("UnableToOpenOutputStream", "its streamed output could not be opened", _FILES),
    10: ("UnableToOpenInputStream", "its streamed input could not be opened", _FILES),
    11: ("InvalidTransferAck", "a file transfer was not acknowledged properly", _REPORT),
    12: (
        "TransferOutputError",
        "an output file could not be transferred",
        "Check that the job makes each of its transfer_output_files and that the destination is writable, "
        "then release it",
    ),
    13: (
        "TransferInputError",
        "an input file could not be transferred",
        "Restore the file, or mend its path in transfer_input_files or executable, then release it",
    ),
    14: ("IwdError", "its initial directory cannot be reached", _FILES),
    15: ("SubmittedOnHold", "it was submitted with hold = true", "Release it"),
    16: (
        "SpoolingInput",
        "its input files are still being sent",
        "Wait; if the client has died, submit it again",
    ),
    17: ("JobShadowMismatch", "the schedd has no shadow that can run it", _REPORT),
    18: ("InvalidTransferGoAhead", "the transfer queue gave an invalid answer", _REPORT),
    19: ("HookPrepareJobFailure", "the machine's prepare hook failed", _REPORT),
    20: (
        "MissedDeferredExecutionTime",
        "it missed the time that it was to start at",
        "Set a new DeferralTime or a wider DeferralWindow, then release it",
    ),
    21: (
        "StartdHeldJob",
        "the machine's WANT_HOLD policy stopped it",
        "Ask for more of what it overran, or change WANT_HOLD; then release it",
    ),
    22: ("UnableToInitUserLog", "its event log could not be opened", _FILES),
    23: (
        "FailedToAccessUserAccount",
        "its owner's account could not be used",
        "Have the admin mend the account, then release it",
    ),
    24: ("NoCompatibleShadow", "the schedd has no shadow that can run it", _REPORT),
    25: ("InvalidCronSettings", "its cron settings are invalid", "Correct them, then release it"),
    26: ("SystemPolicy", "the schedd's SYSTEM_PERIODIC_HOLD became true", _POLICY),
    27: ("SystemPolicyUndefined", "one of the schedd's policy expressions is undefined", _POLICY),
    32: (
        "MaxTransferInputSizeExceeded",
        "its input is larger than allowed",
        "Send less, or raise max_transfer_input_mb, then release it",
    ),
    33: (
        "MaxTransferOutputSizeExceeded",
        "its output is larger than allowed",
        "Write less, or raise max_transfer_output_mb, then release it",
    ),
    34: (
        "JobOutOfResources",
        "it used more memory or disk than it asked for",
        "Raise RequestMemory or RequestDisk, then release it",
    ),
    35: ("InvalidDockerImage", "its image could not be had", "Correct the image's name, then release it"),
    36: (
        "FailedToCheckpoint",
        "it exited without a good checkpoint",
        "Check its checkpoint exit code, then release it",
    ),
    37: ("EC2UserError", "the cloud refused the request", _CLOUD),
    38: ("EC2InternalError", "the cloud GAHP failed", _REPORT),
    39: ("EC2AdminError", "the cloud GAHP is set up wrongly", _REPORT),
    40: ("EC2ConnectionProblem", "the cloud could not be reached", _CLOUD),
    41: ("EC2ServerError", "the cloud reported an error", _CLOUD),
    42: ("EC2InstancePotentiallyLostError", "an instance may be running untracked", _CLOUD),
    43: ("PreScriptFailed", "its pre command failed", "Mend the script, then release it"),
    44: ("PostScriptFailed", "its post command failed", "Mend the script, then release it"),
    45: ("SingularityTestFailed", "its container would not start", "Check the image, then release it"),
    46: (
        "JobDurationExceeded",
        "it passed allowed_job_duration",
        "Raise AllowedJobDuration, then release it",
    ),
    47: (
        "JobExecuteExceeded",
        "it passed allowed_execute_duration",
        "Raise AllowedExecuteDuration, then release it",
    ),
    48: ("HookShadowPrepareJobFailure", "the access point's prepare hook failed", _REPORT),
    49: (
        "CannotSwitchPrimaryGroup",
        "its primary group could not be set",
        "Ask for a group that the owner is in, then release it",
    ),
}
_UNKNOWN = (
    "Unspecified",
    "the code says nothing; the reason is all there is",
    "Mend what the reason names, then release it",
)


def explain(code: int) -> HoldCode:
    return HoldCode(*_CODES.get(code, _UNKNOWN))
