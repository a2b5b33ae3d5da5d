from .corrections import Calibration as Calibration
from .corrections import as_calibration as as_calibration
from .fitting import calibrate as calibrate
