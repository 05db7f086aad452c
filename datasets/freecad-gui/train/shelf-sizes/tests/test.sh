#!/bin/bash
trueup verify rubric
