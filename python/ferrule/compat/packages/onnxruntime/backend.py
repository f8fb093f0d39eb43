from ferrule.backend import is_compatible, prepare, supports_device
from ferrule.backend import run_model as run
