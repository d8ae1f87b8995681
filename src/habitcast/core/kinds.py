"""The event kinds that have a meaning of their own. Any other name is an activity event."""

LAUNCH = "launch"
SCREEN_ON, SCREEN_OFF = "screen_on", "screen_off"
HEADSET_ON, HEADSET_OFF = "headset_on", "headset_off"
WIFI_ON, WIFI_OFF = "wifi_on", "wifi_off"
CHARGING_ON, CHARGING_OFF = "charging_on", "charging_off"
INSTALL, UPDATE, UNINSTALL = "install", "update", "uninstall"
#: The row's app posted a notification.
NOTIFICATION = "notification"

#: The kinds that describe a launch's circumstances. None of them makes a day active.
CONTEXT = (
    *(SCREEN_ON, SCREEN_OFF, HEADSET_ON, HEADSET_OFF, WIFI_ON, WIFI_OFF, INSTALL, UPDATE, UNINSTALL),
    *(CHARGING_ON, CHARGING_OFF, NOTIFICATION),
)
