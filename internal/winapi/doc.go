// Package winapi has the Windows calls that golang.org/x/sys lacks.
package winapi
