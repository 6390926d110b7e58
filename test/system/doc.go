// Package system tests whole programs in one process: activators, scalers and "rouse
// serve", most of them on a fake clock and a network in memory.
package system
