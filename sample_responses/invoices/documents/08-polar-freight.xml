<?xml version="1.0" encoding="UTF-8"?>
<invoice id="PF-20931" issued="2026-06-03" currency="EUR">
  <seller>Polar Freight</seller>
  <charge units="3" net="630.00">Pallet transport</charge>
  <charge units="1" net="47.25">Fuel surcharge</charge>
  <payable>677.25</payable>
</invoice>
