"""The options of a crawl: how they are declared, filled in, checked and compared."""

from crawlerlab.policy.declaration import LINK_RULES as LINK_RULES
from crawlerlab.policy.declaration import OPTIONS as OPTIONS
from crawlerlab.policy.declaration import SETTING_FIELDS as SETTING_FIELDS
from crawlerlab.policy.declaration import Policy as Policy
from crawlerlab.policy.declaration import describe_differences as describe_differences
from crawlerlab.policy.declaration import differences as differences
from crawlerlab.policy.declaration import options_with as options_with
from crawlerlab.policy.making import make_policy as make_policy
from crawlerlab.policy.presets import INVENTORY as INVENTORY
from crawlerlab.policy.presets import PRESET_DELAY_SECONDS as PRESET_DELAY_SECONDS
from crawlerlab.policy.presets import PRESETS as PRESETS
