package external

var StartTime = &startTime
