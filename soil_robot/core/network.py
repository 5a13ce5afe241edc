"""ONNX Runtime, set up to give the same answer every time and to sleep between calls."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from soil_robot.core.errors import InputError


class Network:
    def __init__(self, model: bytes, provider: str = "") -> None:
        import onnxruntime as ort

        provider = provider or "CPUExecutionProvider"
        if provider not in (available := ort.get_available_providers()):
            raise InputError(f"execution provider {provider} is missing; there are {', '.join(available)}")
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False  # It would hold its peak for as long as the model lives.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Weights kept in other files would be looked up under the working directory. Nothing is
        # under the null device, so such a model fails to load and cannot read anything.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", "/dev/null")
        try:
            self._session = ort.InferenceSession(model, options, providers=[provider], enable_fallback=0)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise _one_line(error) from error
        if provider not in self._session.get_providers():
            raise InputError(f"execution provider {provider} did not start")
        self._session._model_bytes = None  # It keeps the whole file, only to start again on another provider.

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        try:
            return list(self._session.run(None, dict(inputs)))
        except Exception as error:
            raise _one_line(error) from error


def _one_line(error: Exception) -> InputError:
    return InputError(f"ONNX Runtime: {' '.join(str(error).split())}")
