from . import text as text
from .checks import InputError as InputError
from .env import GapsEnv as GapsEnv
from .game import Game as Game
from .ids import ENV_IDS as ENV_IDS
from .lines import read_moves as read_moves
from .lines import write_moves as write_moves
from .records import load_record as load_record
from .records import save_record as save_record
from .rewards import Step as Step
from .rules import Rules as Rules
from .simulator import Simulator as Simulator
from .text.wrapper import TextWrapper as TextWrapper
from .vector import GapsVectorEnv as GapsVectorEnv
from .wrappers import MaskInObservation as MaskInObservation

__version__: str
