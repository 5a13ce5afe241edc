"""Modbus RTU, on pymodbus."""

import contextlib
import logging
import time

import serial
from pymodbus.client import ModbusSerialClient
from pymodbus.exceptions import ConnectionException, ModbusException

from soil_robot.core.errors import DeviceError
from soil_robot.probe.flags import ProbeFlag
from soil_robot.probe.profile import Profile
from soil_robot.probe.reading import Reading

MEASURING = (5, 6)
"""The exception codes `acknowledge` and `busy`: ask again when the measurement is done."""

# Or pymodbus would print each fault, which is raised with its cause anyway.
logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class Modbus:
    def __init__(self, line: serial.Serial, profile: Profile) -> None:
        self._profile = profile
        self._client = ModbusSerialClient(
            line.port or "", baudrate=profile.baud, timeout=profile.timeout_s, retries=1
        )
        self._client.socket = line
        self._silence_s = max(4 * 11 / profile.baud, 0.002)
        self._flags: tuple[str, ...] | None = None

    def read(self) -> list[Reading]:
        numbers: dict[int, float] = {}
        for first, count in self._profile.reads:
            numbers.update(enumerate(self._registers(first, count), first))
        if self._flags is None:
            self._flags = self._read_settings()
        return self._profile.decode(numbers, self._flags)

    def _read_settings(self) -> tuple[str, ...]:
        """Once a session. Copies of a probe often lack these registers, and then have no such settings."""
        profile = self._profile
        if profile.fahrenheit_register is not None and self._differs(profile.fahrenheit_register, 0):
            told = profile.values["temperature_c"]
            celsius = told.model_copy(update={"scale": told.scale / 1.8, "offset": (told.offset - 32) / 1.8})
            self._profile = profile.model_copy(update={"values": profile.values | {"temperature_c": celsius}})
        adjusted = any(self._differs(*setting) for setting in profile.settings.items())
        return (str(ProbeFlag.ADJUSTED),) if adjusted else ()

    def _differs(self, register: int, usual: int) -> bool:
        with contextlib.suppress(DeviceError):
            return self._registers(register, 1) != [usual]
        return False

    def _registers(self, first: int, count: int) -> list[int]:
        profile, client = self._profile, self._client
        ask = client.read_holding_registers if profile.registers == "holding" else client.read_input_registers
        deadline = time.monotonic() + 2 * profile.measure_s
        time.sleep(self._silence_s)
        while True:
            try:
                reply = ask(first, count=count, device_id=int(profile.address))
            except ConnectionException as error:
                raise OSError("it was unplugged") from error
            except ModbusException as error:
                raise DeviceError(
                    f"no valid reply from address {profile.address} at {profile.baud} baud; "
                    "check power, wiring, address and baud rate"
                ) from error
            if not reply.isError():
                break
            code = reply.exception_code  # type: ignore[attr-defined]
            if code not in MEASURING or time.monotonic() >= deadline:
                raise DeviceError(f"Modbus exception {code} for register {first:#06x}; check the profile")
            time.sleep(profile.measure_s / 4)
        if len(reply.registers) != count:
            raise DeviceError(f"it sent {len(reply.registers)} registers for {count}; check the profile")
        return list(reply.registers)
