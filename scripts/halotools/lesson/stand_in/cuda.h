// Many programs include this from habit. The driver's calls are not supported.
#pragma once
