package config

// ParseFor is Parse as another OS would do it, without the defaults.
var ParseFor = parse
